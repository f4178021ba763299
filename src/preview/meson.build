server_sources += files('forward.c', 'gate.c', 'ports.c', 'preview.c', 'rewrite.c', 'site.c', 'token.c')
