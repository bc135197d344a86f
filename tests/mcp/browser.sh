#!/bin/sh
# A user who agrees at once.
exec curl --silent --location --output /dev/null "$1"
