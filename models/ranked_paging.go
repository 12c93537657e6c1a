package models

// RankedPageSize is the length of one page of a ranked list. Such a list has no stable key, so it is paged by offset.
const RankedPageSize = 25

// CheckOffset validates the number of rows to skip in a ranked list.
func CheckOffset(offset int) error {
	if offset < 0 {
		return InvalidField("offset", "invalid_offset", "The offset must be a whole number, 0 or more.")
	}
	return nil
}
