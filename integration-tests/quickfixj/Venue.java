import java.math.BigDecimal;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import quickfix.*;

/**
 * A QuickFIX/J acceptor, VENUE to CLIENT, that validates all it receives against the standard dictionaries.
 *
 * <p>Arguments: port, number of trades, trades a second, whether it resends (Y or N), FIX versions. From a
 * session's first logon it publishes trades 1 to N, connected or not. It prints what the tests look for.
 * GUEST may log on too, without a password, and is also told each trade's aggressor.
 */
public final class Venue extends ApplicationAdapter {
    private static final String PASSWORD = "open-sesame";

    private final long trades;
    private final long rate;
    private final Set<SessionID> publishing = ConcurrentHashMap.newKeySet();

    private Venue(long trades, long rate) {
        this.trades = trades;
        this.rate = rate;
    }

    public static void main(String[] arguments) throws Exception {
        SessionSettings settings = new SessionSettings();
        settings.setString("ConnectionType", "acceptor");
        settings.setString("SocketAcceptAddress", "127.0.0.1");
        settings.setString("SocketAcceptPort", arguments[0]);
        settings.setString("NonStopSession", "Y");
        settings.setString("PersistMessages", arguments[3]);
        for (int index = 4; index < arguments.length; index++) {
            for (String client : Set.of("CLIENT", "GUEST")) {
                settings.setString(new SessionID(arguments[index], "VENUE", client), "DefaultApplVerID", "9");
            }
        }
        Venue venue = new Venue(Long.parseLong(arguments[1]), Long.parseLong(arguments[2]));
        LogFactory events = session -> new Events();
        new SocketAcceptor(venue, new MemoryStoreFactory(), settings, events, new DefaultMessageFactory()).start();
        System.out.println("LISTENING");
        Thread.currentThread().join();
    }

    @Override
    public void fromAdmin(Message message, SessionID session) throws FieldNotFound, RejectLogon {
        String type = type(message);
        if (type.equals("A") && !isGuest(session)) {
            // FIX 4.2 has no Password field.
            String offered = message.getOptionalString(554).or(() -> message.getOptionalString(96)).orElse("");
            if (!offered.equals(PASSWORD)) {
                throw new RejectLogon("password " + offered + " is not valid");
            }
        }
        System.out.println("RECEIVED 35=" + type + " " + session);
    }

    @Override
    public void toAdmin(Message message, SessionID session) {
        System.out.println("SENT 35=" + type(message) + " " + session);
    }

    @Override
    public void fromApp(Message request, SessionID session) throws FieldNotFound {
        String symbol = request.getGroup(1, 146).getString(55);
        if (symbol.startsWith("SYM")) {
            System.out.println("SUBSCRIBED " + symbol + " " + session);
            return;
        }
        Message refusal = message("Y");
        refusal.setString(262, request.getString(262));
        refusal.setChar(281, '0');
        refusal.setString(58, "no such symbol");
        Session.lookupSession(session).send(refusal);
    }

    @Override
    public void onLogon(SessionID session) {
        System.out.println("LOGON " + session);
        if (publishing.add(session)) {
            new Thread(() -> publish(Session.lookupSession(session))).start();
        }
    }

    private void publish(Session session) {
        long start = System.nanoTime();
        for (long trade = 1; trade <= trades; trade++) {
            LockSupport.parkNanos(start + trade * 1_000_000_000 / rate - System.nanoTime());
            Group entry = new Group(268, 279, new int[] {279, 269, 278, 55, 270, 271, 2446, 0});
            entry.setChar(279, '0');
            entry.setChar(269, '2');
            entry.setString(278, Long.toString(trade));
            entry.setString(55, "SYM" + trade % 4);
            entry.setDecimal(270, BigDecimal.valueOf(trade, 2));
            entry.setInt(271, 100);
            if (isGuest(session.getSessionID())) {
                // The dictionaries lack this tag, and QuickFIX/J would resend the entry without its fields.
                entry.setChar(2446, trade % 2 == 0 ? '1' : '2');
            }
            Message refresh = message("X");
            refresh.addGroup(entry);
            session.send(refresh);
        }
        System.out.println("PUBLISHED " + session.getSessionID());
    }

    private static boolean isGuest(SessionID session) {
        return session.getTargetCompID().equals("GUEST");
    }

    private static Message message(String type) {
        Message message = new Message();
        message.getHeader().setString(35, type);
        return message;
    }

    private static String type(Message message) {
        return message.getHeader().getOptionalString(35).orElseThrow();
    }

    /** Prints the engine's events, except the one that comes for every resent message. */
    private static final class Events implements Log {
        @Override
        public void onEvent(String text) {
            if (!text.startsWith("Resending message")) {
                System.out.println("EVENT " + text);
            }
        }

        @Override
        public void onErrorEvent(String text) {
            System.out.println("ERROR " + text);
        }

        @Override
        public void onIncoming(String message) {}

        @Override
        public void onOutgoing(String message) {}

        @Override
        public void clear() {}
    }
}
