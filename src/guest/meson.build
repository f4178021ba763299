guest_sources = files(
  'account.c',
  'amend.c',
  'archive.c',
  'attach.c',
  'boot.c',
  'channel.c',
  'descendants.c',
  'dns.c',
  'entry.c',
  'environment.c',
  'failure.c',
  'files.c',
  'gateway.c',
  'job.c',
  'machine.c',
  'path.c',
  'record.c',
  'registry.c',
  'relay.c',
  'router.c',
  'sealing.c',
  'spawn.c',
  'staging.c',
  'supervisor.c',
  'tree.c',
  'typist.c',
  'volumes.c',
  'walk.c',
  'watch.c',
  'worker.c',
)
init_sources = [files('main.c'), guest_sources, shared_sources]

# The same code for the tests, where ASan can see it.
guest = declare_dependency(
  link_with: static_library('guest', guest_sources, dependencies: shared, build_by_default: false),
  dependencies: shared,
)
