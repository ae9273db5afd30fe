"""`aclnn-ops info`: what this machine has, and why anything is unavailable."""

import importlib.metadata
import json
import os
import platform
import warnings
from collections.abc import Iterator
from typing import Any

import aclnn_ops
from aclnn_ops._binding.families import FAMILIES
from aclnn_ops._runtime import registry, settings


def _describe_kind(name: str) -> dict[str, Any]:
    try:
        opened = aclnn_ops.Device(name)._open()
    except (aclnn_ops.DeviceUnavailableError, ValueError) as error:
        return {"available": False, "reason": str(error)}
    install, acl, provider = registry.open_libraries(name)
    report = {"available": True, "count": acl.device_count(), "hardware": acl.soc_name()}
    report |= {
        "provider": provider.name,
        "operators": list(map(str, provider.ours | provider.canns)),
    }
    if name == "cpu":
        isa, isas = settings.get_isa(provider.library), settings.list_isas(provider.library)
        return report | {"isa": isa, "isas": isas, "threads": aclnn_ops.get_num_threads()}
    report |= {"runtime": str(install.runtime), "lacks": list(opened.lacks)}
    if name == "sim":
        return report
    kernels = [family for family in FAMILIES if family in provider.families]
    return report | {"cann": install.version(), "our_kernels": kernels}


def collect() -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kinds = {name: _describe_kind(name) for name in ("npu", "cpu", "sim")}
        try:
            default = str(aclnn_ops.current_device())
        except ValueError as error:
            default = f"none: {error}"
    packages = {name: importlib.metadata.version(name) for name in ("numpy", "cffi", "ml_dtypes")}
    prefixes = ("ACLNN_", "ASCEND_")
    return {
        "versions": {
            "aclnn_ops": aclnn_ops.__version__,
            "python": platform.python_version(),
            **packages,
        },
        "platform": platform.platform(),
        "default_device": default,
        "devices": kinds,
        "environment": {k: v for k, v in sorted(os.environ.items()) if k.startswith(prefixes)},
        "warnings": [str(warning.message) for warning in caught],
    }


def format_report(report: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in report.items():
        if isinstance(value, dict) and value:
            yield f"{indent}{key}:"
            yield from format_report(value, indent + "  ")
        elif isinstance(value, dict | list):
            yield f"{indent}{key}: {', '.join(value) or 'none'}"
        else:
            yield f"{indent}{key}: {value}"


def run(*, as_json: bool) -> int:
    report = collect()
    print(json.dumps(report, indent=2) if as_json else "\n".join(format_report(report)))
    return 0
