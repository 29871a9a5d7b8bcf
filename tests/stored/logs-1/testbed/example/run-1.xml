<?xml version="1.0" encoding="UTF-8"?>
<run format="1" protocol="testbed" filter="example" seed="1" mail="567af4bb70fa50ffc69e4c5c0c5de87f" corpus="d698109e5e15ee8ea311259aff58f21e" demo="1" settings="ef8420b5c48fd09c" tuning="default">
  <server name="bedave.test">
    <message id="91812467206.10977923.mail@bovana.test" time="1673.103" from="pina_logath@bovana.test" to="fale.johant@bedave.test" source="spam/01434" send="32" kind="campaign" truth="spam" verdict="spam" score="0.994451"/>
    <message id="403363824165.14526581.mail@dazafo.test" time="19187.057" from="vebe-molard@dazafo.test" to="fale.johant@bedave.test" source="spam/00361" send="34" kind="campaign" truth="spam" verdict="spam" score="0.997506"/>
    <message id="6b044df0-86281663@zorige.test" time="23289.911" from="fagi.jehill@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.57345"/>
    <message id="3cdf3d33eb98ecb4@bihago.test" time="25158.794" from="toko-fagos@bihago.test" to="fale.johant@bedave.test" source="spam/00471" send="38" kind="campaign" truth="spam" verdict="ham" score="0.09028"/>
    <message id="2d527bbf-70283cfa@zorige.test" time="25295.797" from="fagi.jehill@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.57345"/>
    <message id="22fc04c8-bfe75283@zorige.test" time="29189.257" from="fagi.jehill@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.57345"/>
    <message id="6b4aedee-23f654e@zorige.test" time="29238.108" from="deso.masond@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.648895"/>
    <message id="716b4af6-71d2f71b@zorige.test" time="30175.517" from="fagi.jehill@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.57345"/>
    <message id="2199230070f67f08@bobiri.test" time="30349.907" from="biti_fopoth@bobiri.test" to="fale.johant@bedave.test" source="ham/02358" send="14" kind="personal" truth="ham" verdict="ham" score="0.029095" genre="personal"/>
    <message id="7703b342a888b4bc@bobiri.test" time="30436.031" from="biti_fopoth@bobiri.test" to="fale.johant@bedave.test" source="ham/02817" send="15" kind="personal" truth="ham" verdict="ham" score="0.888615" genre="personal"/>
    <message id="24258aa8ccbf005d@bobiri.test" time="31430.680" from="biti_fopoth@bobiri.test" to="fale.johant@bedave.test" source="ham/00315" send="17" kind="personal" truth="ham" verdict="ham" score="0.240712" genre="reply"/>
    <message id="18614453c79882e1@jesefa.test" time="31987.348" from="fero.nonam@jesefa.test" to="fale.johant@bedave.test" source="spam/01137" send="28" kind="campaign" truth="spam" verdict="ham" score="0.892368"/>
    <message id="441995263838.6796392.mail@pejede.test" time="32447.857" from="hino_pegol@pejede.test" to="fale.johant@bedave.test" source="spam/00954" send="30" kind="campaign" truth="spam" verdict="ham" score="0.076804"/>
    <message id="4b82f878e8b014b5@jesefa.test" time="33059.441" from="fero.nonam@jesefa.test" to="fale.johant@bedave.test" source="spam/01137" send="28" kind="campaign" truth="spam" verdict="spam" score="0.973375"/>
    <message id="73935763-7ee86bf3@zorige.test" time="33518.853" from="fagi.jehill@zorige.test" to="fale.johant@bedave.test" source="spam/00178" send="40" kind="campaign" truth="spam" verdict="ham" score="0.37098"/>
    <feedback id="18614453c79882e1@jesefa.test" time="34471.653" to="fale.johant@bedave.test" label="spam"/>
    <feedback id="441995263838.6796392.mail@pejede.test" time="34471.653" to="fale.johant@bedave.test" label="spam"/>
    <feedback id="3cdf3d33eb98ecb4@bihago.test" time="34471.653" to="fale.johant@bedave.test" label="spam"/>
    <feedback id="6b044df0-86281663@zorige.test" time="34471.653" to="fale.johant@bedave.test" label="spam"/>
    <feedback id="716b4af6-71d2f71b@zorige.test" time="34471.653" to="fale.johant@bedave.test" label="spam"/>
    <message id="118501852383.6631264.mail@pejede.test" time="34742.214" from="hino_pegol@pejede.test" to="fale.johant@bedave.test" source="spam/00954" send="30" kind="campaign" truth="spam" verdict="spam" score="0.970208"/>
    <message id="2ff5f9675627a299@bovana.test" time="35759.232" from="rara_bizer@bovana.test" to="fale.johant@bedave.test" source="ham/00275" send="26" kind="newsletter" truth="ham" verdict="ham" score="0.581599" genre="list"/>
    <message id="32870052d63484d0@bihago.test" time="37344.540" from="hiki.gapal@bihago.test" to="fale.johant@bedave.test" source="ham/02134" send="8" kind="personal" truth="ham" verdict="spam" score="0.921516" genre="personal"/>
    <message id="762c315a6a995326@bihago.test" time="37504.823" from="hiki.gapal@bihago.test" to="fale.johant@bedave.test" source="ham/01700" send="10" kind="personal" truth="ham" verdict="ham" score="0.780628" genre="personal"/>
    <message id="m2688307572981978119@mail.livive.test" time="44623.839" from="zese.vilin@livive.test" to="fale.johant@bedave.test" source="spam/01054" send="35" kind="campaign" truth="spam" verdict="ham" score="0.861555"/>
    <message id="m1644000202061658221@mail.sabavi.test" time="49714.381" from="fovo.fales@sabavi.test" to="fale.johant@bedave.test" source="spam/00232" send="37" kind="campaign" truth="spam" verdict="spam" score="0.986504"/>
    <message id="70cd8a9593d63f3@kozisa.test" time="53469.567" from="miki.diband@kozisa.test" to="fale.johant@bedave.test" source="spam/00662" send="36" kind="campaign" truth="spam" verdict="ham" score="0.829268"/>
    <feedback id="70cd8a9593d63f3@kozisa.test" time="56012.865" to="fale.johant@bedave.test" label="spam"/>
    <message id="8214cab5a9920e3@zorige.test" time="58469.878" from="noga-fedol@zorige.test" to="fale.johant@bedave.test" source="spam/01490" send="29" kind="campaign" truth="spam" verdict="spam" score="0.965104"/>
    <message id="7a05b4ba1ae11d04@jesefa.test" time="58789.244" from="jobo-dizant@jesefa.test" to="fale.johant@bedave.test" source="spam/01027" send="31" kind="campaign" truth="spam" verdict="spam" score="0.997776"/>
    <message id="3fc19e4490e101e0@bobiri.test" time="67075.507" from="biti_fopoth@bobiri.test" to="fale.johant@bedave.test" source="ham/00003" send="12" kind="personal" truth="ham" verdict="spam" score="0.987036" genre="personal" rescued="67385.060"/>
    <feedback id="3fc19e4490e101e0@bobiri.test" time="67385.060" to="fale.johant@bedave.test" label="ham"/>
    <message id="4e015062127c0d61@kevala.test" time="76664.928" from="kefo-nifox@kevala.test" to="fale.johant@bedave.test" source="ham/01194" send="20" kind="reply" truth="ham" verdict="ham" score="0.032947" genre="reply"/>
    <message id="160988142902.5714057.mail@bovana.test" time="86063.775" from="pina_logath@bovana.test" to="fale.johant@bedave.test" source="spam/01434" send="32" kind="campaign" truth="spam" verdict="spam" score="0.972003"/>
    <user address="fale.johant@bedave.test" tp="8" fn="11" fp="2" tn="6"/>
  </server>
  <server name="rinasi.test">
    <message id="105273725102.2632604.mail@livive.test" time="29160.221" from="nohe-bahant@livive.test" to="bamo_dorest@rinasi.test" source="ham/02345" send="24" kind="newsletter" truth="ham" verdict="ham" score="0.454284" genre="list"/>
    <message id="615e7bf8eaa7f21c@bobiri.test" time="31069.429" from="biti_fopoth@bobiri.test" to="bamo_dorest@rinasi.test" source="ham/02509" send="16" kind="personal" truth="ham" verdict="spam" score="0.946919" genre="personal"/>
    <message id="5c2c64e6a073dc31@bedave.test" time="32533.103" from="fale.johant@bedave.test" to="bamo_dorest@rinasi.test" source="ham/01178" send="1" kind="personal" truth="ham" verdict="ham" score="0.415321" genre="personal"/>
    <message id="2012af67906a591c@bedave.test" time="32545.725" from="fale.johant@bedave.test" to="bamo_dorest@rinasi.test" source="ham/01136" send="2" kind="personal" truth="ham" verdict="ham" score="0.087484" genre="reply"/>
    <message id="48fe1746682ed199@bedave.test" time="33342.807" from="fale.johant@bedave.test" to="bamo_dorest@rinasi.test" source="ham/00250" send="4" kind="personal" truth="ham" verdict="ham" score="0.02002" genre="reply"/>
    <message id="62343382519.7596978.mail@hajomo.test" time="35179.105" from="karo_tamond@hajomo.test" to="bamo_dorest@rinasi.test" source="ham/00471" send="25" kind="newsletter" truth="ham" verdict="spam" score="0.987596" genre="list" rescued="36874.344"/>
    <feedback id="62343382519.7596978.mail@hajomo.test" time="36874.344" to="bamo_dorest@rinasi.test" label="ham"/>
    <message id="5016ce0c9fa1f1ef@bihago.test" time="37394.166" from="hiki.gapal@bihago.test" to="bamo_dorest@rinasi.test" source="ham/00129" send="9" kind="personal" truth="ham" verdict="ham" score="0.010981" genre="reply"/>
    <message id="169973700189.765353.mail@livive.test" time="42788.647" from="siza_bipith@livive.test" to="bamo_dorest@rinasi.test" source="ham/01293" send="23" kind="newsletter" truth="ham" verdict="ham" score="0.443877" genre="list"/>
    <message id="m7037888032852818492@mail.dazafo.test" time="50456.995" from="tidi.lipond@dazafo.test" to="bamo_dorest@rinasi.test" source="spam/00573" send="33" kind="campaign" truth="spam" verdict="ham" score="0.826638"/>
    <feedback id="m7037888032852818492@mail.dazafo.test" time="50861.268" to="bamo_dorest@rinasi.test" label="spam"/>
    <message id="1a7ae7bfd1ba7e5c@kosoli.test" time="57482.261" from="japa_hidons@kosoli.test" to="bamo_dorest@rinasi.test" source="ham/00817" send="27" kind="newsletter" truth="ham" verdict="ham" score="0.412409" genre="list"/>
    <message id="15867a7d55a2592c@bobiri.test" time="66932.081" from="biti_fopoth@bobiri.test" to="bamo_dorest@rinasi.test" source="ham/01670" send="11" kind="personal" truth="ham" verdict="ham" score="0.035714" genre="personal"/>
    <message id="7a0e72972254e9d0@bobiri.test" time="67084.504" from="biti_fopoth@bobiri.test" to="bamo_dorest@rinasi.test" source="ham/02516" send="13" kind="personal" truth="ham" verdict="ham" score="0.021493" genre="personal"/>
    <message id="5dd950295833ab32@bihago.test" time="67690.332" from="hiki.gapal@bihago.test" to="bamo_dorest@rinasi.test" source="ham/02164" send="18" kind="personal" truth="ham" verdict="ham" score="0.041706" genre="reply"/>
    <message id="1083264c4652de07@bihago.test" time="67859.103" from="hiki.gapal@bihago.test" to="bamo_dorest@rinasi.test" source="ham/01906" send="19" kind="personal" truth="ham" verdict="ham" score="0.149552" genre="personal"/>
    <message id="224754146018.5784989.mail@zorige.test" time="78622.167" from="tola-hagoll@zorige.test" to="bamo_dorest@rinasi.test" source="spam/00345" send="39" kind="campaign" truth="spam" verdict="spam" score="0.965541"/>
    <user address="bamo_dorest@rinasi.test" tp="1" fn="1" fp="2" tn="11"/>
  </server>
</run>
