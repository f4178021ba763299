# Each name is a file in unit/ or fuzz/, with what it links against.
unit_tests = {
  'launch': shared,
  'http_parser': http,
  'http_server': http,
  'http_tree': http,
}
fuzzers = {
  'launch': shared,
  'http_request': http,
  'http_tree': http,
}

if get_option('tests')
  cmocka = dependency('cmocka')
  foreach name, parts : unit_tests
    test(name, executable('test_' + name, 'unit/test_' + name + '.c', dependencies: [cmocka, parts]))
  endforeach
endif

if get_option('fuzz')
  foreach name, parts : fuzzers
    executable('fuzz_' + name, 'fuzz/' + name + '.c', dependencies: parts, link_args: '-fsanitize=fuzzer')
  endforeach
endif
