# Only minions with the db role are ever sent this.
site:
  lookup:
    password: not-a-real-secret
