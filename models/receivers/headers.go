package receivers

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"postern/models"
	"postern/models/contract"
)

const (
	maxHeaders      = 20
	maxHeaderLength = 4096
)

// framingHeaders control the transport and encoding of a request, so only Postern sets them.
var framingHeaders = []string{
	"Host", "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Accept-Encoding", "User-Agent",
	"Connection", "Keep-Alive", "Upgrade", "Expect", "TE", "Trailer", "Proxy-Authorization", "Proxy-Connection",
}

// mergeHeaders returns the given headers, with each masked value filled in from the stored ones.
func mergeHeaders(stored, given map[string]string) map[string]string {
	merged := make(map[string]string, len(given))
	for name, value := range given {
		name, value = models.TrimInvisible(name), models.TrimInvisible(value)
		for storedName, storedValue := range stored {
			if value == models.Masked && strings.EqualFold(name, storedName) {
				value = storedValue
			}
		}
		merged[name] = value
	}
	return merged
}

func checkHeaders(c *contract.Contract, headers map[string]string) error {
	if len(headers) > maxHeaders {
		return models.InvalidField("headers", "too_many_headers", "A receiver has at most %d extra headers.", maxHeaders)
	}
	reserved := slices.Concat(framingHeaders, c.HeaderNames())
	var seen []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value, sameName := headers[name], func(other string) bool { return strings.EqualFold(name, other) }
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// The message omits name, which may be a whole pasted header line with its token.
			return models.InvalidField("headers", "invalid_header_name", "A header's name is letters, digits and \"-\", with no spaces or colon.")
		case len(name)+len(value) > maxHeaderLength:
			return models.InvalidField("headers", "header_too_long", "A header is over the limit of %d bytes.", maxHeaderLength)
		case slices.ContainsFunc(reserved, sameName):
			return models.InvalidField("headers", "reserved_header", "Postern sets the header %s itself.", name)
		case slices.ContainsFunc(seen, sameName):
			return models.InvalidField("headers", "duplicate_header", "The header %s is given twice.", name)
		case value == "" || value == models.Masked:
			return models.InvalidField("headers", "header_value_required", "The header %s needs a value.", name)
		case !httpguts.ValidHeaderFieldValue(value) || models.CheckText("headers", value, maxHeaderLength) != nil:
			return models.InvalidField("headers", "invalid_header_value", "The value of %s must be one line of text.", name)
		}
		seen = append(seen, name)
	}
	return nil
}
