base:
  '*':
    - site
  'web*':
    - site.pages
