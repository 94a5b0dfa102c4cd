<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.324" timestamp="2026-12-27T06:40:03.967235+00:00" hostname="host"><testcase classname="" name="test_cart" time="0.000"><error message="collection failure">ImportError while importing test module '/project/test_cart.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_cart.py:1: in &lt;module&gt;
    import gone
E   ModuleNotFoundError: No module named 'gone'</error></testcase></testsuite></testsuites>