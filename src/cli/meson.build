# All of the `sandpen` program, main included, except the server that `serve` runs.
cli_needs = [http, dependency('libcurl')]
cli_sources = files(
  'command.c',
  'command_serve.c',
  'interrupt.c',
  'main.c',
  'output.c',
)
cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_needs),
  dependencies: cli_needs,
)
