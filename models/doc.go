// Package models holds the types, errors and validation that its subpackages share. It runs no queries.
package models
