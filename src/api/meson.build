server_sources += files(
  'api.c',
  'call.c',
  'cell_routes.c',
  'command_routes.c',
  'field.c',
  'file_routes.c',
  'once.c',
  'preview_routes.c',
  'sandbox_routes.c',
  'server_routes.c',
  'value.c',
)
