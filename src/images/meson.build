# The scripts that builds run in their sandboxes become C strings.
texts = {}
foreach name : ['build-image', 'import-image', 'install']
  text = import('fs').read('../../images/sandpen-' + name)
  foreach pair : [['\\', '\\\\'], ['"', '\\"'], ['?', '\\?'], ['\n', '\\n']]
    text = text.replace(pair[0], pair[1])
  endforeach
  texts += {'SCRIPT_' + name.underscorify().to_upper(): '"' + text + '"'}
endforeach
configure_file(output: 'script_texts.h', configuration: texts)

server_sources += files(
  'builder.c',
  'import.c',
  'recipe.c',
  'scripts.c',
  'spool.c',
)
