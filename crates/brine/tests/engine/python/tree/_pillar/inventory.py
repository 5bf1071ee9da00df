"""An external pillar."""


def ext_pillar(minion_id: str, pillar: dict, site: str) -> dict:
    return {"place": f"{minion_id}@{site}", "after": sorted(pillar), "kernel": __grains__["kernel"]}
