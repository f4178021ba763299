# All of the `sandpen` program, main included, except the server that `serve` runs.
cli_needs = [http, dependency('libcrypto'), dependency('libcurl')]
# All of the `sandpen` program, main included.
cli_needs = [server, dependency('libcurl')]
cli_sources = files(
  'client.c',
  'command.c',
  'command_cell.c',
  'command_copy.c',
  'command_doctor.c',
  'command_exec.c',
  'command_preview.c',
  'command_sandbox.c',
  'command_serve.c',
  'command_setup.c',
  'download.c',
  'endpoint.c',
  'helper.c',
  'host.c',
  'input.c',
  'interrupt.c',
    'isolation.c',
  'main.c',
  'output.c',
  'program.c',
  'progress.c',
  'request.c',
  'sandboxes.c',
  'session.c',
  'tally.c',
  'terminal.c',
  'upload.c',
  'serve.c',
  'serve_home.c',
  'serve_tls.c',
)
cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_needs),
  dependencies: cli_needs,
)
