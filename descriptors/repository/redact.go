package repository

import (
	"net/url"
	"path/filepath"
	"strings"
)

// Mask is shown in place of a secret.
const Mask = "xxxxx"

// Redact hides the credentials and the query of a repository's URL. A token may be given as the user name.
func Redact(location string) string {
	shown, _ := splitSecrets(location)
	return shown
}

// Scrub hides a location's secrets in text from a library or a server, which may quote any part of them.
func Scrub(text, location string) string {
	// Shorter words are no tokens, and hiding them would garble the text.
	const shortest = 6
	_, secrets := splitSecrets(location)
	for _, secret := range secrets {
		words := strings.FieldsFunc(secret, func(r rune) bool { return strings.ContainsRune(":/@?&=#", r) })
		for _, word := range append([]string{secret}, words...) {
			plain, _ := url.PathUnescape(word) // A bad escape has no other spelling.
			for _, spelling := range []string{word, plain, url.User(plain).String(), url.QueryEscape(plain)} {
				if len(spelling) >= shortest {
					text = strings.ReplaceAll(text, spelling, Mask)
				}
			}
		}
		text = strings.ReplaceAll(text, secret+"@", Mask+"@")
	}
	return text
}

// splitSecrets doesn't use url.Parse, which refuses or misreads a password with a bare / # or %.
func splitSecrets(location string) (shown string, secrets []string) {
	if filepath.IsAbs(location) || strings.HasPrefix(location, "file://") {
		return location, nil
	}
	scheme, rest := "", location
	if at := strings.Index(location, "://"); at >= 0 {
		scheme, rest = location[:at+3], location[at+3:]
	}
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(rest, '@'); at > 0 && strings.ContainsAny(authority, ":@") {
		if isLogin := rest[:at] == "git" || scheme == "ssh://" && !strings.Contains(rest[:at], ":"); !isLogin {
			secrets, rest = append(secrets, rest[:at]), Mask+rest[at:]
		}
	}
	if at := strings.IndexAny(rest, "?#"); at >= 0 && at+1 < len(rest) {
		secrets, rest = append(secrets, rest[at+1:]), rest[:at]+"?"+Mask
	}
	return scheme + rest, secrets
}
