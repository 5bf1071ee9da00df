for user in brine-cron brine-tab; do id $user >/dev/null 2>&1 || useradd -M $user; done
crontab -u brine-cron - <<'END'
# mine
1 1 * * * own
# Lines below here are managed by Salt, do not edit
OLD=1
SHELL=/bin/sh
# kept SALT_CRON_IDENTIFIER:backup
17 2 * * * backup --old
3 3 * * * unnamed
# SALT_CRON_IDENTIFIER:stale
4 4 * * * stale
END
echo '5 5 * * * before' | crontab -u brine-tab -
echo '6 6 * * * {{ what }}' > ../states/tab
