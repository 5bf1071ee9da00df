base: {'*': [quiet]}
