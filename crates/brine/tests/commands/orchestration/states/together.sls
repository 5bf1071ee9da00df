plain:
  salt.parallel_runners:
    - runners:
        first: [{name: test.arg}, {kwarg: {a: 1}}]
        test.arg:
runs:
  salt.parallel_runners:
    - runners:
        one: [{name: state.orchestrate}, {kwarg: {mods: inner, pillar: {word: one}}}]
        two: [{name: state.orchestrate}, {kwarg: {mods: inner, pillar: {word: two}}}]
