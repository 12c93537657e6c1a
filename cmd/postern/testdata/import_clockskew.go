package main

import _ "postern/cmd/postern/testdata/clockskew"
