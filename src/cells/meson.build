# The program that runs cells in a sandbox becomes a table of C strings.
rows = []
foreach name : ['boot', 'charts', 'context', 'hub', 'kernel', 'packages', 'process', 'reporter', 'shell', 'wire']
  source = import('fs').read('sandpen_cells' / name + '.py')
  foreach pair : c_string_escapes
    source = source.replace(pair[0], pair[1])
  endforeach
  rows += '{"SANDPEN_CELLS_' + name + '", "' + source + '"}'
endforeach
configure_file(output: 'program.h', configuration: {'CELLS_PROGRAM': ', '.join(rows)})

server_sources += files(
  'cell.c',
  'collector.c',
  'context.c',
  'hub.c',
  'message.c',
)
