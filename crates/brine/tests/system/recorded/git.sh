# The repositories are beside `out`, since their files differ from run to run. Their commits do not.
mkdir ../git && cd ../git
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@example.com GIT_AUTHOR_DATE='1700000000 +0000'
export GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.com GIT_COMMITTER_DATE='1700000000 +0000'
commit() { echo "$2" > "$1/file" && git -C "$1" add . && git -C "$1" commit -qm "$2"; }
copy() { for name; do git clone -q "$PWD/origin" "$name"; done; }

git init -qb main origin && commit origin one && git -C origin tag light && git -C origin tag -m v1 v1
git -C origin checkout -qb next && commit origin next && git -C origin checkout -q main
copy behind held dirty_behind remote_changes diverged reset pinned unfetched detach
git clone -q --mirror "$PWD/origin" mirror_old
commit origin two
copy current dirty purged new_branch old_branch to_tag stale_tag renamed fetched cloned settings
git -C fetched reset -q --hard HEAD~
git -C old_branch branch -q --no-track next light
git -C stale_tag tag mine
git -C renamed remote set-url origin /elsewhere && git -C renamed branch --unset-upstream
for name in dirty purged dirty_behind remote_changes; do echo mine > $name/file; done
commit diverged mine && commit reset mine
git init -qb main empty
mkdir occupied forced occupied_too && touch occupied/x forced/x occupied_too/x plain
git -C settings config --add many.key a && git -C settings config --add many.key b && git -C settings config one.key old
git -C settings config --add some.key a && git -C settings config --add some.key b
