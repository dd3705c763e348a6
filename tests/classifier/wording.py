"""Three ordinary catalogs and hard texts for them. All are model-written and model-labelled.

A case is a text, then what it asks for in order. A star marks one that needs the encoder, because
it shares too few words with the examples.
"""

SHOP = {
    "track": [
        "where is my parcel",
        "has my order shipped",
        "my package hasn't arrived",
        "when will my order be delivered",
        "我的快递到哪了",
        "订单发货了吗",
        "包裹还没有收到",
    ],
    "refund": [
        "I want my money back",
        "refund this order",
        "please give me a refund",
        "我要退款",
        "请把钱退给我",
    ],
    "cancel": [
        "cancel my order",
        "I don't want this any more",
        "please stop the order",
        "取消订单",
        "这个我不想要了",
    ],
    "login": [
        "I can't log in",
        "reset my password",
        "my account is locked",
        "登录不了",
        "我忘记密码了",
    ],
    "invoice": ["send me an invoice", "I need a receipt", "invoice for my company", "帮我开发票"],
}
DESK = {
    "track": ["where is my parcel", "has my order shipped", "我的快递到哪了"],
    "refund": ["I want my money back", "refund this order", "我要退款"],
}
OFFICE = {
    "book_room": [
        "book a meeting room",
        "reserve a room for Friday",
        "I need a room",
        "预订会议室",
    ],
    "leave": ["I want to take a day off", "request holiday", "apply for sick leave", "我想请假"],
    "payslip": [
        "show my payslip",
        "when is my salary paid",
        "send last month's payslip",
        "查工资单",
    ],
    "laptop": ["my laptop won't start", "my screen is broken", "fix my computer", "电脑坏了"],
    "unsubscribe": ["unsubscribe from the newsletter", "stop the emails", "退订邮件"],
}
CATALOGS = {"shop": SHOP, "desk": DESK, "office": OFFICE}

_CASES = {
    "shop": """
I don't want a refund, just tell me where it is > track
I don't want a refund just tell me where my parcel is > track
I do not need my money back. Where is the package? > track
No refund, I only want to know when it will be delivered > track
I'm not asking for a refund, I want to know where my order is > track
Where is my parcel? I don't want a refund. > track
Don't cancel my order, just tell me when it will be delivered > track
Please don't refund it, send me the invoice instead > invoice
I want an invoice, not a refund > invoice
Instead of a refund, send me a receipt > invoice
Cancel my order rather than refunding it > cancel
No need for an invoice, just refund me > refund
I don't want to cancel, I want a refund > refund
A refund is not needed, but where is my parcel > track
Never mind the refund, reset my password > login
Don't refund the lamp, refund the chair > refund
我不要退款，只想知道快递到哪了 > track
我不要退款只想知道快递到哪了 > track
不用退款，帮我开张发票 > invoice
别取消订单，我想知道什么时候发货 > track
我不是要退款，我是想问包裹到哪了 > track
发票就不用了，我要退款 > refund
不需要发票 请给我退款 > refund
I want a receipt not a refund > invoice
I don't care where my parcel is, refund it > refund
Cancel my order without refunding it > cancel
There's no need to refund, where is it > track
先不退款，我想看看快递到哪了 > track
不退款，只查快递 > track
不退款，查快递 > track
不是退款，是查快递 > track
退款不急，先告诉我快递到哪了 > track
我没说要退款，我问的是快递到哪了 > track
请勿退款，查一下快递 > track
別退款，快遞到哪了 > track
No refund. Track my parcel. > track
no cancellation, where is my order > track
i dont wanna refund, where's my order > track
I changed my mind about the refund, where is my parcel > track
A refund won't help, where is my parcel > track
Thanks for the refund, where is my parcel > track
no invoice, can you send it > invoice
I've decided not to cancel my order >
You must not refund this order >
I don't think I want a refund >
没必要退款，告诉我它在哪 > track
I do not, under any circumstances, want a refund >
You don't need to refund me >
I wouldn't like a refund >
我不退款了 >
I don't want a refund >
I DON’T WANT A REFUND! >
do not refund this order >
please don't cancel my order >
I don't want to cancel >
I don't need an invoice >
no refund please >
我不要退款 >
不要取消订单 >
退款就不用了 >
I don't want a refund, tell me a joke >
I don't want a refund, what's the weather >
I don't want a refund, thanks >
I don't want a refund, can you help me >
I don't want a refund, where is the nearest station >
我不要退款，今天天气怎么样 >
refund it without delay > refund
don't forget to refund my order > refund
I don't want to wait for my refund > refund
why haven't I got my refund > refund
I didn't get my refund > refund
my package still hasn't arrived > track
I can't log in to the site > login
I don't remember my password > login
don't know where my parcel is > track
我没收到货 > track *
退款怎么还没到账 > refund *
别忘了给我开发票 > invoice
我特别想退款 > refund
I don't want it any more > cancel
I really don't want this order any more > cancel
我不想要了 > cancel
No password, I can't log in > login
refund the lamp I don't need > refund
Without a refund, can you reset my password > login
I don't want the lamp, I want my money back > cancel refund
And the refund? > refund
那退款呢？ > refund
It never arrived, can I get a refund? > track refund
My parcel hasn't arrived and I want my money back > track refund
Refund my order and send me an invoice > refund invoice
Cancel my order and refund me > cancel refund
I can't log in. Also, where is my parcel? > login track
Reset my password, track my parcel and send me a receipt > login track invoice
I don't want a refund. Where is my parcel, and can I have an invoice? > track invoice
I need a refund and an invoice > refund invoice
快递到哪了？另外帮我开发票 > track invoice
包裹一直没收到，我要退款 > track refund
取消订单并退款 > cancel refund
Hello, where is my parcel? Thanks! > track
Good morning. I want a refund, please. > refund
I want a refund because my package hasn't arrived > refund
I want a refund, it's the wrong colour > refund
Where is my parcel? I need it for a birthday > track
Where is my parcel? I ordered it last week. > track
Send me an invoice, my boss needs it > invoice
I ordered a lamp last week, and I want my money back > refund
Where is my parcel? Has it shipped? > track
你好，我要退款，谢谢 > refund
我要退款，因为包裹还没有收到 > refund
我要退款，颜色不喜欢 > refund
""",
    "desk": """
I don't want a refund, just tell me where it is > track
我不要退款，只想知道快递到哪了 > track
I don't want my money back, I want my parcel > track
I don't want a refund >
I don't want a refund, tell me a joke >
I don't want a refund, just tell me about it >
refund it without delay > refund
And the refund? > refund
It never arrived, can I get a refund? > track refund *
has it shipped? if not, refund it > track refund
Hi, refund this order, it is too small > refund
""",
    "office": """
I don't need a room, I need a day off > leave
Not the payslip, my laptop is broken > laptop
不是要请假，是电脑坏了 > laptop
I don't want to book a room >
I don't want to unsubscribe >
I don't want the newsletter > unsubscribe
I don't want these emails any more > unsubscribe
don't send me emails > unsubscribe
my laptop doesn't start > laptop
I haven't had my payslip > payslip
Book a room for Monday and show me my payslip > book_room payslip
My computer is broken, and I want to take tomorrow off > laptop leave
我想请假，顺便查一下工资单 > leave payslip
Book a room for Tom and Ann > book_room
I want a day off, my sister is getting married > leave
Sorry to bother you, my screen is broken again > laptop
""",
}

CASES = [
    (catalog, text, asked.strip(" *").split(), asked.endswith("*"))
    for catalog, lines in _CASES.items()
    for text, _, asked in (line.partition(" >") for line in lines.strip().splitlines())
]
