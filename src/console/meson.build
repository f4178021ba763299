# The files in console/ become a table of C strings.
names = [
  'api.js',
  'dom.js',
  'format.js',
  'icon.svg',
  'index.html',
  'main.js',
  'pages/approval.js',
  'pages/approvals.js',
  'pages/audit.js',
  'pages/chat.js',
  'pages/handoffs.js',
  'pages/keys.js',
  'pages/login.js',
  'pages/outcomes.js',
  'pages/sandbox.js',
  'pages/sandboxes.js',
  'pages/usage.js',
  'parts/actions.js',
  'parts/change.js',
  'parts/charts.js',
  'parts/composer.js',
  'parts/controls.js',
  'parts/files.js',
  'parts/icons.js',
  'parts/key-form.js',
  'parts/previews.js',
  'parts/readings.js',
  'parts/sign-in.js',
  'parts/timeline.js',
  'parts/transcript.js',
  'parts/widgets.js',
  'style.css',
  'view.js',
]
types = {'css': 'text/css', 'html': 'text/html', 'js': 'text/javascript', 'svg': 'image/svg+xml'}

rows = []
foreach name : names
  content = import('fs').read(meson.project_source_root() / 'console' / name)
  foreach pair : c_string_escapes
    content = content.replace(pair[0], pair[1])
  endforeach
  rows += '{"' + name + '", "' + types[name.split('.')[-1]] + '; charset=utf-8", "' + content + '"}'
endforeach
configure_file(output: 'files.h', configuration: {'CONSOLE_FILES': ', '.join(rows)})

server_sources += files('console.c')
