// Package logins tries the logins that people really have, in a paired and in a managed browser. It holds only tests.
package logins
