{% set pip = out[:-3] ~ 'pip' %}
{% set venv = 'bin_env: ' ~ pip ~ '/venv' %}
{% set offline = 'no_index: true, find_links: ' ~ pip ~ '/wheels' %}
several: {pip.installed: [pkgs: ['Brine.A >= 1, < 2', brine_b], {{ venv }}, {{ offline }}]}
removed: {pip.removed: [name: brine-c, {{ venv }}]}
one_equals: {pip.installed: [name: brine_a=1, {{ venv }}]}
no_pip: {pip.installed: [name: brine_a, bin_env: {{ pip }}/missing]}
no_user: {pip.installed: [name: brine_a, user: nobody-at-all, {{ venv }}]}
no_file: {pip.installed: [requirements: 'salt://missing.txt', {{ venv }}]}
no_file_either: {virtualenv.managed: [name: {{ pip }}/other, requirements: 'salt://missing.txt']}
exists: {virtualenv.managed: [name: {{ pip }}/venv, pip_pkgs: [brine_c==1.0], {{ offline }}]}
