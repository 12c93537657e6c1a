// Package dburl parses database URLs, for pgx and for PostgreSQL's client programs alike.
package dburl

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// errSyntax quotes nothing, because any part of a malformed URL can be the password.
var errSyntax = errors.New("the database URL is not valid: write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")

// net/url rejects libpq's host lists and percent-encoded socket directories, and pgx does not export its parser.
var (
	urlPattern = regexp.MustCompile(`^(?i:(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?)://` +
		`(?:([^:@/]*)(?::([^@/]*(?:@[^@/?]*)*))?@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?$`) // user, password, hosts, dbname, query
	hostPattern    = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:\[\]]*))(?::(\d*))?$`)
	keywordPattern = regexp.MustCompile(`^([\w.]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*|$))\s*`)
	escapePattern  = regexp.MustCompile(`\\(.)`)
	namePattern    = regexp.MustCompile(`^[\w.]+$`)
)

// parameters maps libpq's keywords, and any other query parameter, to decoded values.
type parameters map[string]string

// URL is a parsed database URL.
type URL struct {
	parameters parameters
	// AssumeDirect is assume_direct=true: a proxy in front of the server replaces process IDs but pools nothing.
	AssumeDirect bool
}

// Parse accepts libpq's URL and keyword/value forms, and the parameters that Prisma and other drivers add.
func Parse(text string) (*URL, error) {
	text = strings.TrimSpace(text)
	// `docker run --env-file` keeps the quotes of a .env file.
	if last := len(text) - 1; last > 0 && text[0] == text[last] && strings.Contains(`"'`, text[:1]) {
		text = text[1:last]
	}
	parse := parseKeywords
	if urlPattern.MatchString(text) {
		parse = parseURL
	}
	p, ok := parse(text)
	if !ok {
		return nil, errSyntax
	}
	u := &URL{parameters: p, AssumeDirect: p.pop("assume_direct") == "true"}
	return u, p.translateParameters()
}

// Get returns the value of a parameter, or "" if the URL does not set it.
func (u *URL) Get(name string) string { return u.parameters[name] }

func parseURL(text string) (parameters, bool) {
	parts := urlPattern.FindStringSubmatch(text)
	var hosts, ports []string
	for address := range strings.SplitSeq(parts[3], ",") {
		match := hostPattern.FindStringSubmatch(address)
		if match == nil {
			return nil, false
		}
		hosts, ports = append(hosts, match[1]+match[2]), append(ports, match[3])
	}
	p := parameters{"user": parts[1], "password": parts[2], "host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": parts[4]}
	maps.DeleteFunc(p, func(_, value string) bool { return value == "" })
	for pair := range strings.SplitSeq(parts[5], "&") {
		if name, value, hasValue := strings.Cut(pair, "="); hasValue && namePattern.MatchString(name) {
			p[name] = value
		} else if pair != "" {
			return nil, false
		}
	}
	for name, value := range p {
		var err error
		if p[name], err = url.PathUnescape(value); err != nil { // as in libpq, "+" is not a space
			return nil, false
		}
	}
	return p, true
}

func parseKeywords(text string) (parameters, bool) {
	p := parameters{}
	for text != "" {
		match := keywordPattern.FindStringSubmatch(text)
		if match == nil {
			return nil, false
		}
		p[match[1]] = escapePattern.ReplaceAllString(match[2]+match[3], "$1")
		text = text[len(match[0]):]
	}
	return p, len(p) > 0
}

func (p parameters) pop(name string) string {
	defer delete(p, name)
	return p[name]
}

// format returns the keyword/value form, which pgx and libpq both read.
func (p parameters) format() string {
	escaper := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, name+"='"+escaper.Replace(p[name])+"'")
	}
	return strings.Join(pairs, " ")
}
