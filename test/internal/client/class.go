package client

import (
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

var classNames = map[int]string{
	gocql.ErrCodeServer:          "ServerError",
	gocql.ErrCodeProtocol:        "ProtocolError",
	gocql.ErrCodeUnavailable:     "Unavailable",
	gocql.ErrCodeReadFailure:     "ReadFailure",
	gocql.ErrCodeFunctionFailure: "FunctionError",
	gocql.ErrCodeWriteFailure:    "WriteFailure",
	gocql.ErrCodeSyntax:          "SyntaxError",
	gocql.ErrCodeUnauthorized:    "Unauthorized",
	gocql.ErrCodeInvalid:         "Invalid",
	gocql.ErrCodeConfig:          "ConfigError",
	gocql.ErrCodeAlreadyExists:   "AlreadyExists",
}

func className(code int) string {
	if name, ok := classNames[code]; ok {
		return name
	}
	return fmt.Sprintf("Error%#04x", code)
}
