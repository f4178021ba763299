server_sources += files(
  'answer_record.c',
  'command_record.c',
  'key_record.c',
  'migrations.c',
  'preview_record.c',
  'sandbox_record.c',
  'sqlite.c',
)
