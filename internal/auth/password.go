package auth

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/crypto/bcrypt"

	"github.com/sibyldb/sibyl/internal/cql"
)

// Hashes are bcrypt's, as in Cassandra, so that roles can be carried over from it.
const (
	hashCost = 10
	// maxHashCost bounds the work that a given hash can make of each login, to about a second.
	maxHashCost = 14
	// maxPassword is as many bytes as bcrypt reads.
	maxPassword = 72
)

// noHash matches no password. Checking it takes the usual time, which so does not tell whether a role exists.
var noHash = fmt.Sprintf("$2a$%02d$%s", hashCost, strings.Repeat(".", 53))

var hashForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$`) })

func checkHash(hash string) error {
	cost, err := bcrypt.Cost([]byte(hash))
	switch {
	case err != nil || !hashForm().MatchString(hash):
		return cql.Invalidf("Invalid hashed password value. Please use jBcrypt.")
	case cost > maxHashCost:
		return cql.Invalidf("The hashed password has a bcrypt cost of %d, and the limit is %d", cost, maxHashCost)
	}
	return nil
}

// CheckPassword returns why a password cannot be set, or nil.
func CheckPassword(password string) error {
	if password == "" || len(password) > maxPassword || strings.Contains(password, "\x00") {
		return cql.Invalidf("A password must have from 1 to %d bytes, none of them zero", maxPassword)
	}
	return nil
}
