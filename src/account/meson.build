server_sources += files(
  'caller.c',
  'digest.c',
  'key.c',
)
