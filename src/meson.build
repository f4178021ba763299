includes = include_directories('.')

# base and wire: all that the guest and the launcher may use.
shared_sources = files(
  'base/buffer.c',
  'base/clock.c',
  'base/error.c',
  'base/id.c',
  'base/io.c',
  'base/log.c',
  'base/memory.c',
  'base/socket.c',
  'base/text.c',
  'wire/frame.c',
  'wire/handshake.c',
  'wire/launch.c',
  'wire/message.c',
)
shared = declare_dependency(
  link_with: static_library('shared', shared_sources, include_directories: includes, dependencies: host_flags),
  include_directories: includes,
  dependencies: host_flags,
)

subdir('http')
subdir('cli')
subdir('guest')
subdir('launcher')
