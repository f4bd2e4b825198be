// Package security tests logins, permissions and column masks through a driver.
package security
