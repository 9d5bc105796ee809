#!/bin/bash
# Installed under the name of each replaced command. bash passes on the variables that dash drops.
self=$0
[[ ! -L $self ]] || self=$(readlink -f "$self")
[[ $self == */* ]] || self=./$self
exec "${self%/*}/kernlight-compat" "${self##*/}" "$@"
