package overview_test

import (
	"testing"

	"postern/models/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }
