package egress

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPost_DecodesResponseCharset(t *testing.T) {
	t.Parallel()
	const shiftJIS = "\x93\xfa\x96\x7b" // 日本
	padding := strings.Repeat("a", 2000)
	almostFull := strings.Repeat("a", maxExcerptBytes-1)
	tests := []struct{ name, contentType, body, expected string }{
		{"Shift_JIS", "text/plain; charset=Shift_JIS", shiftJIS, "日本"},
		{"quoted label", `application/json;charset="sjis"`, shiftJIS, "日本"},
		{"TIS-620", "text/plain; charset=TIS-620", "\xe4\xb7\xc2", "ไทย"},
		{"ISO-2022-JP", "text/plain; charset=ISO-2022-JP", "\x1b$BF|K\\\x1b(B", "日本"},
		{"UTF-16 without a BOM", "text/plain; charset=utf-16le", "o\x00k\x00", "ok"},
		{"BOM overrides the header", "text/plain; charset=iso-8859-1", "\uFEFFไทย", "ไทย"},
		{"HTML meta", "text/html", "<meta charset=shift_jis>" + shiftJIS, "<meta charset=shift_jis>日本"},
		{"meta in plain text", "text/plain", "<meta charset=shift_jis>ไทย", "<meta charset=shift_jis>ไทย"},
		{"XML declaration", "text/xml", `<?xml version="1.0" encoding="Shift_JIS"?>` + shiftJIS, `<?xml version="1.0" encoding="Shift_JIS"?>日本`},
		{"undeclared UTF-8", "text/plain", "café", "café"},
		{"undeclared UTF-8 after 1,024 bytes", "text/html", padding + "ไทย", padding + "ไทย"},
		{"unknown label", "text/plain; charset=none", "ไทย", "ไทย"},
		{"undeclared Latin-1", "text/html", "caf\xe9 ferm\xe9", "café fermé"},
		{"invalid byte in JSON", "application/json", "\"\xe9\"", "\"\uFFFD\""},
		{"truncated character", "text/plain; charset=Shift_JIS", almostFull + shiftJIS, almostFull},
		{"truncated undeclared UTF-8", "text/plain", almostFull + "ไทย", almostFull},
		{"longer after decoding", "text/plain; charset=Shift_JIS", strings.Repeat(shiftJIS, 1000), strings.Repeat("日本", 682) + "日"},
	}
	for _, tt := range tests {
		client, _ := newRawResponseClient(t, "HTTP/1.1 400 Bad Request\r\nContent-Type: "+tt.contentType+"\r\n\r\n"+tt.body, nil)
		assert.Equal(t, tt.expected, post(t, client, "http://10.0.0.1").Excerpt, tt.name)
	}
}
