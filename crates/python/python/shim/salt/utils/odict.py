"""The old home of `OrderedDict`."""

from collections import OrderedDict as OrderedDict
