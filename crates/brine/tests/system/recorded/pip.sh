# Wheels with no more in them than pip asks for, and an environment that looks nowhere else.
mkdir ../pip ../pip/wheels && cd ../pip
python3 - <<'END'
import zipfile
for name, version in [("brine_a", "1.0"), ("brine_a", "2.0"), ("brine_b", "1.0"), ("brine_c", "1.0")]:
    with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
        about = f"{name}-{version}.dist-info/"
        wheel.writestr(f"{name}/__init__.py", "")
        wheel.writestr(about + "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(about + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(about + "RECORD", "")
END
python3 -m venv venv
printf '[global]\nno-index = true\ndisable-pip-version-check = true\n' > venv/pip.conf
venv/bin/pip install -q wheels/brine_c*
