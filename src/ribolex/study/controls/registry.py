"""From positives to a study, by any method that needs no genome."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.random import Generator

from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log, task
from ribolex.core.records import Records
from ribolex.core.study import Study
from ribolex.options.study import METHODS, ControlSettings
from ribolex.study.controls.given import given_study
from ribolex.study.controls.twins import twinning_method


def make_study(
    positives: Records, given: Records | None, settings: ControlSettings, *, rng: Generator
) -> Study:
    """Put the positives beside the `given` controls, or beside those of the chosen method.

    A method's module has `ALPHABETS`, `CONTROL`, and one of two functions that return a `Study`:
    `make_controls(positives, settings, *, rng)`, or, if it draws on the user's controls,
    `draw_controls(positives, pool, settings, *, rng)`.
    """
    for records in (positives, given):
        if records is not None and not len(records):
            raise InputError(f"{records.ledger.source or 'The input'}: no record can be used.")
    if given is not None and settings.control_method is None:
        return _earlier_twins(positives, given) or given_study(positives, given, rng=rng)
    name = settings.control_method or "shuffle"
    if name == "genomic":
        raise UsageError("--control-method genomic needs peaks and --genome, not sequences.")
    method = _module(name)
    if positives.sequences.alphabet not in method.ALPHABETS:
        raise UsageError(f"--control-method {name} is for RNA. Use shuffle, or --control.")
    study: Study
    with task("Making controls"):
        if hasattr(method, "draw_controls"):
            if given is None:
                raise UsageError(f"--control-method {name} draws from --control. Pass that too.")
            study = method.draw_controls(positives, given, settings, rng=rng)
        elif settings.control is not None:
            raise UsageError(
                f"--control-method {name} makes its own controls. Leave out that or --control."
            )
        else:
            study = _set_aside(method.make_controls(positives, settings, rng=rng), given)
    return study


def _earlier_twins(positives: Records, given: Records) -> Study | None:
    """Controls that `dataset` made from these positives are still their twins, and made up."""
    name = twinning_method(positives.sequences, given.sequences)
    if name in METHODS and hasattr(method := _module(name), "make_controls"):
        return Study.of(positives, given, method.CONTROL, twins=True)
    return None


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


def _set_aside(study: Study, given: Records | None) -> Study:
    """List the controls that came in the positives' own table, now that others replace them."""
    if given is None:
        return study
    reason = f"replaced by --control-method {study.control.method}"
    log.warning(f"{len(given):,} controls of {given.ledger.source} are {reason}.")
    return replace(study, control_ledger=given.skip(np.ones(len(given), bool), reason).ledger)
