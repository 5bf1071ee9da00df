"""A runner that calls a native one."""


def jobs(label: str = "jobs") -> dict:
    """Counts the stored jobs."""
    return {label: len(__salt__["jobs.list_jobs"]()) >= 0, "role": __opts__["__role"]}
