package demo

import (
	"fmt"
	"math/rand/v2"
)

var airports = []string{"AMS", "CDG", "DXB", "FRA", "HND", "JFK", "LAX", "LHR", "SIN", "SYD"}

func bookingID(n int) string { return fmt.Sprintf("BK-%06d", n) }

// calls returns a travel agent's tool calls for made-up bookings, as JSON Lines.
func calls(count int) []byte {
	random := rand.New(rand.NewPCG(18, 6962))
	var text []byte
	for n := 1; n <= count; n++ {
		from := random.IntN(len(airports))
		to := (from + 1 + random.IntN(len(airports)-1)) % len(airports)
		price := 80 + random.IntN(900)
		text = fmt.Appendf(text, `{"tool_name":"book_flight","booking_id":%q,"price_eur":%d,`+
			`"tool_args":{"from":%q,"to":%q,"traveller":"T-%08x"},"result":{"status":"confirmed","price_eur":%d}}`+"\n",
			bookingID(n), price, airports[from], airports[to], random.Uint32(), price)
	}
	return text
}
