server_sources += files('forward.c', 'gate.c', 'preview.c', 'rewrite.c', 'site.c', 'token.c')
