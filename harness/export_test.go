package harness

import "github.com/loaner/loaner/harness/internal/loan"

// Loan lets tests wait for a refusal, and reach the bridge as another client.
func (s *Session) Loan() *loan.Loan { return s.loan }
