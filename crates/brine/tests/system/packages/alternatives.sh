touch low high environment
