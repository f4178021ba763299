server_sources += files(
  'audit.c',
  'chain.c',
  'imports.c',
  'line.c',
  'moment.c',
  'refusal.c',
  'search.c',
  'stats.c',
)
