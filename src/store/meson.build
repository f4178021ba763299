server_sources += files(
  'answer_record.c',
  'command_record.c',
  'key_record.c',
  'login_record.c',
  'meter_record.c',
  'migrations.c',
  'preview_record.c',
  'project_record.c',
  'rows.c',
  'sandbox_record.c',
  'sqlite.c',
)
