mkdir -p tree/sub/empty; printf 'alpha\r\n  beta\n' > tree/a.txt; printf 'x' > tree/sub/B.log; ln -s a.txt tree/link
