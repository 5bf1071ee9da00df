site:
  lookup:
    workers: 8
  pages:
    index: Welcome
    about: About us
