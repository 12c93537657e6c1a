package jsontree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/jsontree"
)

func TestParse_KeepsOrderAndNumbers(t *testing.T) {
	for text, expected := range map[string]string{
		"\ufeff{\n\t\"b\": [12345678901234567890, 1.50, {}, []],\n\t\"a\": \"\\ud83d\\ude00\\/\"}": `{"b":[12345678901234567890,1.50,{},[]],"a":"😀/"}`,

		"b: 12345678901234567890\na: [0x1F, 1.50, True, ~, no, '1', 2027-01-08]": `{"b":12345678901234567890,"a":[31,1.50,true,null,"no","1","2027-01-08"]}`,
		"base: &base {a: 1, b: 2}\nmerged: {<<: *base, b: 3}\n200: *base":        `{"base":{"a":1,"b":2},"merged":{"b":3,"a":1},"200":{"a":1,"b":2}}`,
		"{a: b}": `{"a":"b"}`,
	} {
		node, err := jsontree.Parse([]byte(text))
		require.NoError(t, err, text)
		encoded, err := node.Encode(1000)
		require.NoError(t, err)
		assert.Equal(t, expected, string(encoded))
		_, err = node.Encode(len(expected) - 1)
		assert.ErrorIs(t, err, jsontree.ErrTooLarge)
	}
}

func TestParse_RejectsInvalidAndUnboundedInput(t *testing.T) {
	exponentialAliases := "a0: &a0 [1]\n"
	for i := range 30 {
		exponentialAliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{
		`{"a":1,"a":2}`, `{"a":`, `{"a":1} x`, "a: 1\na: 2", "a: .inf", "a: [", "? [a]\n: 1", "a: &a [*a]", exponentialAliases,
		strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200),
	} {
		_, err := jsontree.Parse([]byte(text))
		assert.Error(t, err, "%.60s", text)
	}
}
