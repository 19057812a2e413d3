"""Builds the manual with Sphinx. The API reference comes from the docstrings and the settings."""

import evosoc
from evosoc.algorithms import ALGORITHMS
from evosoc.core.settings import Settings
from evosoc.problems import PROBLEMS

project = "evosoc"
release = evosoc.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
napoleon_google_docstring = False
napoleon_use_ivar = True
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "exclude-members": "model_config,model_post_init"}

REGISTERED_NAMES = {cls: name for name, cls in (ALGORITHMS | PROBLEMS).items()}
ALGORITHM_HOOKS = ("ask", "update_state", "initialize_state", "validate_problem")
ALGORITHM_CLASS_NAMES = {cls.__name__ for cls in (evosoc.Algorithm, *ALGORITHMS.values())}


def is_settings_class(value):
    return isinstance(value, type) and issubclass(value, Settings)


def append_settings(app, what, name, value, options, lines):
    """Add a settings class's registered name and a table of its fields to its docstring."""
    if not is_settings_class(value):
        return
    if value in REGISTERED_NAMES:
        lines += ["", f"Its name in settings and commands is ``{REGISTERED_NAMES[value]}``."]
    if value.model_fields:
        lines += ["", ".. list-table::", "   :header-rows: 1", ""]
        lines += ["   * - Setting", "     - Default", "     - Meaning"]
    for field_name, field in value.model_fields.items():
        default = field.get_default(call_default_factory=True)
        lines += [
            f"   * - ``{field_name}``",
            "     - Required" if field.is_required() else f"     - ``{default!r}``",
            f"     - {' '.join((field.description or '').split())}",
        ]
    lines.append("")


def hide_settings_signature(app, what, name, value, options, signature, annotation):
    """Leave the fields to the table."""
    return ("(**settings)", None) if is_settings_class(value) else None


def skip_fields(app, what, name, value, is_skipped, options):
    """Skip the members of a class that are plain data, such as its fields, and those of an
    algorithm that only the runner calls."""
    if what == "class" and name in vars(evosoc.Algorithm) and name not in ALGORITHM_HOOKS:
        is_algorithm = app.env.current_document.autodoc_class in ALGORITHM_CLASS_NAMES
        return True if is_algorithm else None
    is_data = not (callable(value) or hasattr(value, "__get__"))
    return True if what == "class" and is_data else None


def setup(app):
    app.connect("autodoc-process-docstring", append_settings, priority=600)
    app.connect("autodoc-process-signature", hide_settings_signature)
    app.connect("autodoc-skip-member", skip_fields)
