server_sources += files(
  'audit.c',
  'budget.c',
  'chain.c',
  'imports.c',
  'line.c',
  'moment.c',
  'refusal.c',
  'retention.c',
  'search.c',
  'stats.c',
)
