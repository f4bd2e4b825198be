package syntax

import "testing"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"CREATE ROLE a WITH LOGIN = true AND PASSWORD = 'x' AND SUPERUSER = true": "CREATE ROLE a WITH LOGIN = true AND PASSWORD *******",
		"/* c */ alter user a with hashed password $$x$$":                         "/* c */ alter user a with hashed password *******",
		"CREATE ROLE a WITH PASSWORD = 'not closed":                               "CREATE ROLE a WITH PASSWORD *******",
		"CREATE ROLE a WITH LOGIN = true":                                         "CREATE ROLE a WITH LOGIN = true",
		"SELECT role, password FROM user":                                         "SELECT role, password FROM user",
	} {
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}
