server_sources += files(
  'caller.c',
  'credential.c',
  'digest.c',
  'grant.c',
  'key.c',
  'login.c',
  'meter.c',
  'price.c',
  'project.c',
  'session.c',
  'throttle.c',
  'usage.c',
)
