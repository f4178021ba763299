# All of sandpen-agent but its main, which the tests replace.
agent_sources = [files('confine.c', 'line.c', 'prompt.c'), shared_sources]
agent_needs = [guest_flags, dependency('jansson', static: true), dependency('libseccomp', static: true)]
