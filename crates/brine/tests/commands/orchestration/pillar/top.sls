base: {'web*': [web]}
