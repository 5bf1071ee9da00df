"""Replaces one native function."""


def __virtual__() -> str:
    return "hashutil"


def md5_digest(instr: str) -> str:
    return "overridden " + __salt__["hashutil.sha256_digest"](instr)[:4]
