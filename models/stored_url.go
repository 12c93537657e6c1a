package models

import (
	"crypto/cipher"
	"database/sql"
	"database/sql/driver"
	"fmt"
)

// ReceiverURL refers to a URL that a receiver has or had. A URL is often a credential, so this prints
// and marshals as the origin (scheme, host and port), unless it is a result of URLAccess.Reveal.
//
// In SQL it is the column url_id. Scanning sets only ID, and database.LoadURLs sets the rest.
type ReceiverURL struct {
	// ID is the same for equal URLs of one receiver, and differs otherwise.
	ID   int32
	text string
	row  *EncryptedURL
	_    [0]func() // forbids ==, which would compare row
}

// PollingOrigin stands for the origin of a polling receiver's empty URL, in system events, the audit and the logs.
const PollingOrigin = "(polling)"

// IsPolling reports whether u, which must be loaded, is the empty URL of a polling receiver.
func (u ReceiverURL) IsPolling() bool { return u.row != nil && u.row.Origin == PollingOrigin }

// EncryptedURL is a row of postern.receiver_urls.
type EncryptedURL struct {
	ID         int32
	ReceiverID ID
	Origin     string
	Ciphertext []byte
}

// TableName is GORM's hook.
func (EncryptedURL) TableName() string { return "postern.receiver_urls" }

// ToReference returns the ReceiverURL that refers to e.
func (e EncryptedURL) ToReference() ReceiverURL {
	return ReceiverURL{ID: e.ID, text: e.Origin, row: &e}
}

// EncryptURL binds the ciphertext to receiverID, so that it cannot be used for another receiver.
func EncryptURL(aead cipher.AEAD, receiverID ID, fullURL string) []byte {
	return aead.Seal(nil, nil, []byte(fullURL), buildURLAssociatedData(receiverID))
}

// buildURLAssociatedData differs from that of a receiver's credentials, which is the id alone.
func buildURLAssociatedData(receiverID ID) []byte { return append([]byte("url:"), receiverID[:]...) }

// Decrypt returns the full URL. It fails unless u belongs to the receiver receiverID.
func (u ReceiverURL) Decrypt(aead cipher.AEAD, receiverID ID) (string, error) {
	if u.row == nil {
		return "", fmt.Errorf("URL %d is not loaded", u.ID)
	}
	fullURL, err := aead.Open(nil, nil, u.row.Ciphertext, buildURLAssociatedData(receiverID))
	if err != nil {
		return "", fmt.Errorf("decrypt the URL of receiver %s: %w", receiverID, ErrWrongSecretKey)
	}
	return string(fullURL), nil
}

func (u ReceiverURL) String() string { return u.text }

// MarshalText implements encoding.TextMarshaler.
func (u ReceiverURL) MarshalText() ([]byte, error) { return []byte(u.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler, for clients of the API.
func (u *ReceiverURL) UnmarshalText(text []byte) error {
	*u = ReceiverURL{text: string(text)}
	return nil
}

// Value implements driver.Valuer.
func (u ReceiverURL) Value() (driver.Value, error) { return int64(u.ID), nil }

// Scan implements sql.Scanner.
func (u *ReceiverURL) Scan(source any) error {
	var id sql.NullInt32
	err := id.Scan(source)
	*u = ReceiverURL{ID: id.Int32}
	return err
}

// URLAccess is a caller's permission to read URLs. The zero value reads origins only.
type URLAccess struct{ aead cipher.AEAD }

// NewURLAccess returns access to full URLs if role includes Admin, and to origins otherwise.
func NewURLAccess(aead cipher.AEAD, role Role) URLAccess {
	if !role.Includes(Admin) {
		return URLAccess{}
	}
	return URLAccess{aead}
}

// Reveal returns u with as much of the URL as the caller may read. On an error it returns u unchanged.
func (a URLAccess) Reveal(u ReceiverURL) (ReceiverURL, error) {
	if a.aead == nil || u.row == nil {
		return u, nil
	}
	fullURL, err := u.Decrypt(a.aead, u.row.ReceiverID)
	if err == nil {
		u.text = fullURL
	}
	return u, err
}

// Format is Reveal for a page, which shows the origin of a URL that cannot be decrypted.
func (a URLAccess) Format(u ReceiverURL) string {
	revealed, _ := a.Reveal(u)
	return revealed.text
}
